"""Result types of interest group detection."""

import msgspec

from models.interests.settings import InterestSettings


class PairSimilarity(msgspec.Struct):
    """Equation 8 in each aspect, and their mean. `boards` is the paper's term for rooms."""

    boards: float
    topics: float
    correlation: float


class SharedAction(msgspec.Struct):
    """A room or topic that distinguishes a group from the other users."""

    name: str
    members: int  # the number of group members who posted in it
    # The mean fraction of a member's posts that are in it, inside and outside the group.
    share: float
    share_elsewhere: float


class InterestGroup(msgspec.Struct):
    """A group of users, with the rooms and topics that distinguish it."""

    id: int
    members: list[str]  # in descending order of weighted degree
    rooms: list[SharedAction]
    topics: list[SharedAction]


class Neighbour(msgspec.Struct, gc=False):
    """A user adjacent to another in the interest graph."""

    user: str
    correlation: float  # scaled to [0, 1]


class Interests(msgspec.Struct):
    """The interest graph and its groups. Weights and `threshold` are scaled to a maximum of 1."""

    settings: InterestSettings
    users: int  # the number of users with at least `settings.min_posts` posts
    approximate: bool
    threshold: float
    strongest_correlation: float  # before scaling
    groups: list[InterestGroup]  # in descending order of size
    # Ids are never reused, even after their group disappears.
    next_id: int
    edges: list[tuple[str, str, float]]  # in descending order of weight
    neighbours: dict[str, list[Neighbour]]  # each user's highest-weighted edges
