"""The application around the models: input, runtimes, the store and the front ends."""
