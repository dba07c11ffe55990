"""ctxhealth for CrewAI: give a crew or an agent `step_callback=ContextHealthStepHook()`.

PYTEST_DONT_REWRITE
"""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth_crewai.hook import ContextHealthStepHook

__all__ = ["ContextHealthStepHook"]

__getattr__, __dir__ = lazy_exports(globals(), {"ctxhealth_crewai.hook": __all__}, extra="crewai")
