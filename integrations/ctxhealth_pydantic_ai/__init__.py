"""ctxhealth for PydanticAI: pass `ContextHealthCapability()` in an agent's or a run's capabilities.

PYTEST_DONT_REWRITE
"""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth_pydantic_ai.capability import ContextHealthCapability
    from ctxhealth_pydantic_ai.deps import ContextHealthDeps, build_deps

__all__ = ["ContextHealthCapability", "ContextHealthDeps", "build_deps"]

__getattr__, __dir__ = lazy_exports(
    globals(),
    {
        "ctxhealth_pydantic_ai.capability": ["ContextHealthCapability"],
        "ctxhealth_pydantic_ai.deps": ["ContextHealthDeps", "build_deps"],
    },
    extra="pydantic-ai",
)
