"""Synthetic usernames that cannot be mistaken for those of real people."""

from collections.abc import Iterator
from itertools import count, product
from string import ascii_lowercase

from simulator.engine import SimulationRandom

_ADJECTIVES = """amber brisk cobalt dusky fuzzy gentle hazy idle jolly keen lunar misty nimble olive
    plucky quiet rusty sleepy tidy umber velvet wiry young zesty"""
_ANIMALS = """auk badger crab dingo eel finch gecko heron ibex jackal koala lemur moth newt otter
    puffin quail raven stoat tapir urchin vole walrus yak"""


def generate_usernames(rng: SimulationRandom) -> Iterator[str]:
    """Yield distinct names such as `misty_otter`, with numeric suffixes once all are used."""
    names = [
        f"{adjective}_{animal}"
        for adjective, animal in product(_ADJECTIVES.split(), _ANIMALS.split())
    ]
    rng.shuffle(names)
    yield from names
    for suffix in count(2):
        yield from (f"{name}{suffix}" for name in names)


def generate_spam_username(rng: SimulationRandom) -> str:
    """Return a machine-generated username, such as `qhzvtk4821`."""
    return generate_letters(rng, 6) + str(rng.randrange(100, 10_000))


def generate_letters(rng: SimulationRandom, length: int) -> str:
    """Return `length` random lower-case ASCII letters."""
    return "".join(rng.choices(ascii_lowercase, k=length))
