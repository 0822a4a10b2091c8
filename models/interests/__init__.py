"""Detection of groups of users with shared interests, by ISGI (Li, Zhang and Zhou 2008)."""
