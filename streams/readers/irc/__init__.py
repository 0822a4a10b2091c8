"""Parsing of IRC client logs and IRC protocol messages, including Twitch's dialect."""
