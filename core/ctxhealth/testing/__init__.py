"""Regression tests for recorded sessions and compiled packs."""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth.testing.failures import RecordedError
    from ctxhealth.testing.golden import assert_golden
    from ctxhealth.testing.health import assert_healthy
    from ctxhealth.testing.packs import (
        assert_cacheable_prefix,
        assert_evals,
        assert_excludes,
        assert_includes,
        assert_no_secrets,
        assert_order,
        assert_tokens,
    )
    from ctxhealth.testing.playback import Playback

__all__ = [
    "Playback",
    "RecordedError",
    "assert_cacheable_prefix",
    "assert_evals",
    "assert_excludes",
    "assert_golden",
    "assert_healthy",
    "assert_includes",
    "assert_no_secrets",
    "assert_order",
    "assert_tokens",
]

__getattr__, __dir__ = lazy_exports(
    globals(),
    {
        "ctxhealth.testing.failures": ["RecordedError"],
        "ctxhealth.testing.golden": ["assert_golden"],
        "ctxhealth.testing.health": ["assert_healthy"],
        "ctxhealth.testing.packs": [
            "assert_cacheable_prefix",
            "assert_evals",
            "assert_excludes",
            "assert_includes",
            "assert_no_secrets",
            "assert_order",
            "assert_tokens",
        ],
        "ctxhealth.testing.playback": ["Playback"],
    },
)
