"""The topics of simulated conversations, and the templates that generate their text."""

from importlib.resources import files
from typing import NamedTuple

import msgspec

from simulator.engine import SimulationRandom


class TopicVocabulary(msgspec.Struct, frozen=True):
    """The words and phrases of one topic."""

    name: str
    tags: tuple[str, ...]
    components: tuple[str, ...]
    symptoms: tuple[str, ...]
    fixes: tuple[str, ...]


class _TopicCatalog(msgspec.Struct):
    categories: tuple[str, ...]
    topics: tuple[TopicVocabulary, ...]


_catalog = msgspec.toml.decode(
    files("simulator").joinpath("topics.toml").read_bytes(), type=_TopicCatalog
)
CATEGORIES = _catalog.categories
TOPICS = _catalog.topics

# {0} is the question's component and {1} its symptom. {2} is another component, and {3} a fix.
TITLES = ("{0}: {1}", "{1}, is it the {0}?", "Help with the {0}, {1}", "{0} or {2}? {1}")
OPENINGS = (
    "does anyone know why {1}? could it be the {0} or the {2}?",
    "{1}. is the {0} to blame, or the {2}?",
    "hi all, {1} and I already checked the {0} and the {2}. any ideas?",
    "quick question about the {0}: {1}, should I {3}?",
    "ever since I changed the {0}, {1}. do I need to {3}?",
    "hello! who knows about the {0}? {1} even when I {3}",
)
ADVICE = (
    "{3}, then check the {0}",
    "did you {3}? it matters for the {0}",
    "I would {3} and leave the {2} alone",
    "what about the {2}? that can affect the {0}",
    "same here, {1} unless I {3}",
    "it's usually the {2}, so {3}",
    "when {1}, I just {3}",
    "don't blame the {0}, {3} and look at the {2}",
    "how old is the {0}? and the {2}?",
    "you could {3}, it did wonders for the {2}",
)
FOLLOW_UPS = (
    "I did {3}, but {1}",
    "so I should {3} before I touch the {0}?",
    "the {2} seems fine, it's the {0} that worries me",
    "ok, I'll {3} and look at the {2}",
    "does the {2} matter if {1}?",
    "hmm, {1} even with the other {2}",
    "why would I {3} for the {0}?",
)
ADDENDA = (
    "and maybe {3} too, for the {2}",
    "or {3}, if it's the {2}",
    "I mean the {2}, not the {0}",
    "also the {2} is new, and so is the {0}",
)
THANKS = (
    "thanks, I'll {3}",
    "that was it, the {0} is fine now. thanks!",
    "thank you, off to see about the {0}",
    "cheers, so it was the {2} after all",
)
_CHAT_SUFFIXES = ("",) * 8 + (" :)", " btw", " imo", " :/")


class Question(NamedTuple):
    """The component and symptom that one conversation is about, which recur in its posts."""

    topic: TopicVocabulary
    component: str
    symptom: str

    @classmethod
    def sample_from(cls, topic: TopicVocabulary, rng: SimulationRandom) -> Question:
        """Return a question with a random component and symptom of `topic`."""
        return cls(topic, rng.choose_item(topic.components), rng.choose_item(topic.symptoms))

    def generate_sentence(self, templates: tuple[str, ...], rng: SimulationRandom) -> str:
        """Return a random one of `templates`, filled with the words of this question and topic."""
        topic, component, symptom = self
        other_component = rng.choose_item(topic.components)
        while other_component == component:
            other_component = rng.choose_item(topic.components)
        return rng.choose_item(templates).format(
            component, symptom, other_component, rng.choose_item(topic.fixes)
        )

    def generate_chat_line(self, templates: tuple[str, ...], rng: SimulationRandom) -> str:
        """Return a sentence from `templates`, occasionally with an informal suffix."""
        return self.generate_sentence(templates, rng) + rng.choose_item(_CHAT_SUFFIXES)

    def generate_paragraph(
        self, template_sets: tuple[tuple[str, ...], ...], rng: SimulationRandom
    ) -> str:
        """Return one capitalized and punctuated sentence from each of `template_sets`."""
        sentences = (self.generate_sentence(templates, rng) for templates in template_sets)
        return " ".join(capitalize_first(text) + "." * text[-1].isalpha() for text in sentences)


def capitalize_first(text: str) -> str:
    return text[0].upper() + text[1:]


def make_room_names(room_count: int) -> list[str]:
    """Return `room_count` names from `CATEGORIES`, with numeric suffixes after the first cycle."""
    cycles_and_categories = (
        divmod(room_index, len(CATEGORIES)) for room_index in range(room_count)
    )
    return [
        f"{CATEGORIES[category]}-{cycle + 1}" if cycle else CATEGORIES[category]
        for cycle, category in cycles_and_categories
    ]


def assign_topics_to_rooms(topic_count: int, room_count: int) -> list[list[TopicVocabulary]]:
    """Distribute the first `topic_count` topics over `room_count` rooms, and return each room's.

    Every room gets at least one topic, and every topic at least one room.
    """
    category_count = min(topic_count, room_count, len(CATEGORIES))
    topics_by_room = []
    for room_index in range(room_count):
        cycle, category = divmod(room_index, category_count)
        topics = TOPICS[category:topic_count:category_count]
        sharing_room_count = min(len(topics), len(range(category, room_count, category_count)))
        topics_by_room.append(list(topics[cycle % sharing_room_count :: sharing_room_count]))
    return topics_by_room
