"""The list of detectors."""

from msgspec import field

from models.core.state import StoredState
from models.detectors.floods import FloodDetector
from models.detectors.join_waves import JoinWaveDetector
from models.detectors.mention_spam import MentionSpamDetector
from models.detectors.repeats import RepeatDetector
from models.detectors.spam_waves import SpamWaveDetector
from models.detectors.surges import SurgeDetector
from models.detectors.topic_bursts import TopicBurstDetector
from models.detectors.watchlist import WatchlistDetector


class DetectorRegistry(StoredState):
    """One `Detector` per field, in calling order. One that a snapshot lacks starts empty."""

    spam_wave: SpamWaveDetector = field(default_factory=SpamWaveDetector)
    join_wave: JoinWaveDetector = field(default_factory=JoinWaveDetector)
    watch: WatchlistDetector = field(default_factory=WatchlistDetector)
    surge: SurgeDetector = field(default_factory=SurgeDetector)
    topic_burst: TopicBurstDetector = field(default_factory=TopicBurstDetector)
    mention_spam: MentionSpamDetector = field(default_factory=MentionSpamDetector)
    flood: FloodDetector = field(default_factory=FloodDetector)
    repeat: RepeatDetector = field(default_factory=RepeatDetector)
