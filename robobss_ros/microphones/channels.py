"""Which channels of a stream are the microphones."""

from robobss_ros.errors import InputError
from robobss_ros.microphones.geometry import Array
from robobss_ros.settings.engine import MOST_MICROPHONES
from robobss_ros.settings.inputs import InputSettings


def microphone_channels(settings: InputSettings, array: Array | None, channels: int) -> list[int]:
    """The channel of each microphone, in a stream of `channels`."""
    loopback = settings.loopback_channel
    if loopback >= channels:
        raise InputError(
            f"loopback_channel is {loopback}, but the audio's {channels} channels count from 0"
        )
    others = [channel for channel in range(channels) if channel != loopback]
    chosen = list(settings.channel_map) or (_of_array(array, others, channels) if array else others)
    if len(set(chosen)) < len(chosen) or not set(chosen) <= set(others):
        raise InputError(
            f"the channel map {chosen} does not fit audio with {channels} channels; count from 0, "
            "name each channel once, and leave out the loopback channel"
        )
    if not 2 <= len(chosen) <= MOST_MICROPHONES:
        raise InputError(
            f"separation needs 2 to {MOST_MICROPHONES} microphones, not {len(chosen)}; "
            "give an array's raw channels, as one file or one file each, or set channel_map"
        )
    return chosen


def _of_array(array: Array, others: list[int], channels: int) -> list[int]:
    microphones = len(array.positions)
    if array.stream_channels in (0, channels) and 0 < max(array.channel_map, default=0) < channels:
        return list(array.channel_map)
    if len(others) == microphones:  # the microphones have been picked out of the stream already
        return others
    stream = (
        f" in a stream of {array.stream_channels}" if array.stream_channels > microphones else ""
    )
    remedy = "choose the right array, or name its channels with channel_map"
    if array.remedy and channels < microphones:
        remedy = f"give all of its channels. If the device itself has no more, {array.remedy}"
    raise InputError(
        f"the audio has {channels} channels, but {array.name} has {microphones} microphones"
        f"{stream}; {remedy}"
    )
