"""Spam texts, and the obfuscations that spammers use to evade filters."""

from simulator.engine import SimulationRandom
from simulator.usernames import generate_letters

_SPAM_MESSAGES = (
    "Double your coins in one hour, guaranteed returns for the first hundred members",
    "This community has moved, everyone must sign in again on our new server today",
    "Congratulations, you were selected for a free gift card, claim it before midnight",
    "Earn thousands every week from home with no experience, limited places left",
    "Cheap followers and likes delivered instantly, best prices on the whole internet",
    "Your account will be suspended unless you verify your details right now",
    "Exclusive casino bonus with two hundred free spins and no deposit needed",
    "Genuine designer watches at ninety percent off, worldwide shipping included",
)
_SITE_PREFIXES = ("bonus", "prize", "deals", "winner", "profit", "secure")
# Maps Latin letters to their Cyrillic homoglyphs.
_HOMOGLYPHS = dict(zip("aceopx", "асеорх", strict=True))
_HOMOGLYPH_PROBABILITY = 0.15


def generate_spam_text(rng: SimulationRandom) -> str:
    """Return a random spam message that ends in a random link."""
    site = f"{rng.choose_item(_SITE_PREFIXES)}-{generate_letters(rng, 4)}.example"
    return f"{rng.choose_item(_SPAM_MESSAGES)} https://{site}/{generate_letters(rng, 5)}"


def obfuscate_spam_text(spam_text: str, rng: SimulationRandom) -> str:
    """Return `spam_text` with homoglyphs and with a random suffix, each with probability 0.5."""
    message, link = spam_text.rsplit(" ", 1)
    if rng.random() < 0.5:
        message = "".join(
            _HOMOGLYPHS.get(letter, letter) if rng.random() < _HOMOGLYPH_PROBABILITY else letter
            for letter in message
        )
    suffix = f" {generate_letters(rng, 6)}" if rng.random() < 0.5 else ""
    return f"{message} {link}{suffix}"
