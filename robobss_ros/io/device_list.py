"""The capture devices that PortAudio sees, and what each supports."""

from __future__ import annotations

import ctypes
import re
from dataclasses import dataclass
from typing import Any

from robobss_ros.errors import InputError
from robobss_ros.io.pcm import AudioFormat
from robobss_ros.microphones.geometry import Array
from robobss_ros.microphones.presets import PRESETS, is_named_like, presets_for
from robobss_ros.settings.inputs import InputSettings

USUAL_RATES = (8000, 16000, 22050, 32000, 44100, 48000, 88200, 96000)
# sounddevice's name and ALSA's snd_pcm_format_t for each format, in order of preference.
FORMATS = {
    "S32LE": ("int32", 10),
    "S24LE": ("int24", 32),
    "S16LE": ("int16", 2),
    "F32LE": ("float32", 14),
}
_ANY_CHANNELS = 32  # a sound server or ALSA plugin offers this many or more, whatever it has
_ALSA_CAPTURE, _ALSA_NONBLOCK = 1, 1


def portaudio() -> Any:
    """The sounddevice module, which loads PortAudio when it is imported."""
    try:
        import sounddevice
    except (ImportError, OSError) as error:
        raise InputError(
            f"capture needs sounddevice and PortAudio ({error}); "
            "run `sudo apt install libportaudio2` and `pip install sounddevice`"
        ) from error
    return sounddevice


@dataclass(frozen=True)
class Device:
    """A capture device."""

    index: int
    name: str
    channels: int  # at most
    rate: int  # by default

    @property
    def lasting_name(self) -> str:
        """Its name without ALSA's card number, which may change at the next boot."""
        return re.sub(r" \(hw:\d+,\d+\)$", "", self.name)

    def rates(self) -> list[int]:
        """The usual rates at which it opens."""
        library, channels = portaudio(), min(self.channels, _ANY_CHANNELS)
        rates = []
        for rate in USUAL_RATES:
            try:
                library.check_input_settings(self.index, channels, samplerate=rate)
            except library.PortAudioError:
                continue
            rates.append(rate)
        return rates

    def formats(self) -> list[str]:
        """Its own sample formats, widest first. ALSA is asked, as PortAudio converts any format."""
        hardware = re.search(r"\((hw:\d+,\d+)\)$", self.name)
        try:
            alsa = ctypes.CDLL("libasound.so.2")
        except OSError:
            return list(FORMATS)
        handle, space = (
            ctypes.c_void_p(),
            ctypes.create_string_buffer(alsa.snd_pcm_hw_params_sizeof()),
        )
        name = (hardware[1] if hardware else self.name).encode()
        if alsa.snd_pcm_open(ctypes.byref(handle), name, _ALSA_CAPTURE, _ALSA_NONBLOCK) < 0:
            return list(FORMATS)
        alsa.snd_pcm_hw_params_any(handle, space)
        own = [
            name
            for name, (_, code) in FORMATS.items()
            if alsa.snd_pcm_hw_params_test_format(handle, space, code) == 0
        ]
        alsa.snd_pcm_close(handle)
        return own or list(FORMATS)


def list_devices() -> list[Device]:
    """Look for capture devices afresh. No stream may be open."""
    library = portaudio()
    # PortAudio lists devices only when it starts, and sounddevice has no public way to restart it.
    library._terminate()
    library._initialize()
    return [
        Device(index, each["name"], each["max_input_channels"], round(each["default_samplerate"]))
        for index, each in enumerate(library.query_devices())
        if each["max_input_channels"]
    ]


def find_device(name: str, preset: str = "") -> Device:
    """The device with this number or name, or the only one with it as a part of its name.

    It is refused if its name shows that it is another array than the `preset`.
    """
    devices = list_devices()
    found = [device for device in devices if name in (device.name, str(device.index))]
    if not found and not name.isdigit():
        found = [device for device in devices if name.casefold() in device.name.casefold()]
    if preset and name == PRESETS[preset].device:
        found = [device for device in devices if preset in presets_for(device.name)] or found
    for device in found if preset else ():
        _check_preset(device, preset)
    if len(found) > 1:
        names = "; ".join(device.name for device in found)
        raise InputError(f"{name!r} fits several devices ({names}); set device to one of them")
    if not found:
        raise InputError(
            f"no capture device is called {name!r}: it is unplugged, or another program holds it. "
            f"The devices are: {'; '.join(device.name for device in devices) or 'none'}"
        )
    return found[0]


def _check_preset(device: Device, preset: str) -> None:
    fitting = presets_for(device.name)
    if preset not in fitting and (fitting or is_named_like(device.name, preset)):
        remedy = " or ".join(fitting) or "a geometry file, since it has no preset"
        raise InputError(f"{device.name} is no {preset}; set array to {remedy}")


def capture_format(device: Device, settings: InputSettings, array: Array | None) -> AudioFormat:
    """The format in which to open a device: the settings', else the array's, else its own."""
    channels = settings.input_channels or (array.stream_channels if array else 0)
    if not channels and device.channels < _ANY_CHANNELS:
        channels = device.channels
    if not channels and array:
        channels = max(*array.channel_map, len(array.positions) - 1, settings.loopback_channel) + 1
    if not channels:
        raise InputError(f"{device.name} does not say how many channels it has; set input_channels")
    if channels > device.channels:
        remedy = array.remedy if array and array.remedy else "check input_channels and array"
        raise InputError(f"{device.name} has {device.channels} channels, not {channels}; {remedy}")
    rate = settings.input_rate or (array.rate if array else 0) or device.rate
    audio_format = AudioFormat(rate, channels, settings.input_format or device.formats()[0])
    if audio_format.sample_format not in FORMATS:
        raise InputError(f"for a device, input_format must be one of {', '.join(FORMATS)}")
    return audio_format
