"""Clustering of threads and their participants by the joint NMF of Wu, Cheng and Li (2008)."""
