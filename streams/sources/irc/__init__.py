"""The source for IRC servers, and for Twitch, which uses the IRC protocol."""
