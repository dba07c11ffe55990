"""Turns a recorded session into a regression test."""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth.testing.failures import RecordedError
    from ctxhealth.testing.health import assert_healthy
    from ctxhealth.testing.playback import Playback

__all__ = ["Playback", "RecordedError", "assert_healthy"]

__getattr__, __dir__ = lazy_exports(
    globals(),
    {
        "ctxhealth.testing.failures": ["RecordedError"],
        "ctxhealth.testing.health": ["assert_healthy"],
        "ctxhealth.testing.playback": ["Playback"],
    },
)
