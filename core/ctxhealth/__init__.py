"""Records what an AI agent's model was really sent, and finds what went wrong in its context.

PYTEST_DONT_REWRITE
"""

from typing import TYPE_CHECKING

from ctxhealth.exports import lazy_exports

if TYPE_CHECKING:
    from ctxhealth.diagnosis.attribution import attribute
    from ctxhealth.diagnosis.causes import Cause, Confidence
    from ctxhealth.diagnosis.replaying import Edit, Replay, replay
    from ctxhealth.diagnosis.verifying import Verification, verify
    from ctxhealth.handover.atoms import Atom
    from ctxhealth.handover.manager import ContextManager
    from ctxhealth.handover.package import HandoverPackage
    from ctxhealth.model.detector import Change, Detector, Exchange
    from ctxhealth.model.errors import (
        BudgetError,
        ContextHealthError,
        InputError,
        PolicyError,
        RunHalted,
        SessionNotFoundError,
        StoreError,
    )
    from ctxhealth.model.finding import Cleared, Finding, Severity
    from ctxhealth.model.format import Format
    from ctxhealth.model.intervention import Intervention
    from ctxhealth.model.message import Message
    from ctxhealth.model.parts import Media, Opaque, Text, Thinking, ToolCall, ToolResult
    from ctxhealth.model.settings import ModelSpec, Settings
    from ctxhealth.model.step import Step, Tool, Usage
    from ctxhealth.packs.bom import BillOfMaterials
    from ctxhealth.packs.compiled import CompiledPack
    from ctxhealth.packs.items import Attachment
    from ctxhealth.packs.memory import Memory
    from ctxhealth.packs.pack import ContextPack
    from ctxhealth.packs.policy import ContextPolicy
    from ctxhealth.packs.references import Reference
    from ctxhealth.packs.specs.spec import PackSpec
    from ctxhealth.packs.tools.budgeter import MCPToolBudgeter
    from ctxhealth.plugins.adapter import Adapter
    from ctxhealth.plugins.hooks import hookimpl
    from ctxhealth.repair.compressed import Compressed
    from ctxhealth.repair.compressing import acompress, compress
    from ctxhealth.repair.policy import Guard
    from ctxhealth.repair.shrinking import Loss
    from ctxhealth.runtime.attaching import start, stop, wrap
    from ctxhealth.runtime.checkpoints import checkpoint
    from ctxhealth.runtime.monitor import Monitor
    from ctxhealth.runtime.process import flush
    from ctxhealth.runtime.scope import get_session_id, session
    from ctxhealth.sessions.diffing import context_diff
    from ctxhealth.sessions.healing import HealingStats, healing_stats
    from ctxhealth.sessions.resuming import resume
    from ctxhealth.sessions.scanning import ScanResult, scan
    from ctxhealth.sessions.session import Session
    from ctxhealth.sessions.stores import sql
    from ctxhealth.text.scanning import ContextScanner
    from ctxhealth_report.mri import ContextMRI
    from ctxhealth_report.summary import report

__all__ = [
    "Adapter",
    "Atom",
    "Attachment",
    "BillOfMaterials",
    "BudgetError",
    "Cause",
    "Change",
    "Cleared",
    "CompiledPack",
    "Compressed",
    "Confidence",
    "ContextHealthError",
    "ContextMRI",
    "ContextManager",
    "ContextPack",
    "ContextPolicy",
    "ContextScanner",
    "Detector",
    "Edit",
    "Exchange",
    "Finding",
    "Format",
    "Guard",
    "HandoverPackage",
    "HealingStats",
    "InputError",
    "Intervention",
    "Loss",
    "MCPToolBudgeter",
    "Media",
    "Memory",
    "Message",
    "ModelSpec",
    "Monitor",
    "Opaque",
    "PackSpec",
    "PolicyError",
    "Reference",
    "Replay",
    "RunHalted",
    "ScanResult",
    "Session",
    "SessionNotFoundError",
    "Settings",
    "Severity",
    "Step",
    "StoreError",
    "Text",
    "Thinking",
    "Tool",
    "ToolCall",
    "ToolResult",
    "Usage",
    "Verification",
    "acompress",
    "attribute",
    "checkpoint",
    "compress",
    "context_diff",
    "flush",
    "get_session_id",
    "healing_stats",
    "hookimpl",
    "replay",
    "report",
    "resume",
    "scan",
    "session",
    "sql",
    "start",
    "stop",
    "verify",
    "wrap",
]

__getattr__, __dir__ = lazy_exports(
    globals(),
    {
        "ctxhealth.diagnosis.attribution": ["attribute"],
        "ctxhealth.diagnosis.causes": ["Cause", "Confidence"],
        "ctxhealth.diagnosis.replaying": ["Edit", "Replay", "replay"],
        "ctxhealth.diagnosis.verifying": ["Verification", "verify"],
        "ctxhealth.handover.atoms": ["Atom"],
        "ctxhealth.handover.manager": ["ContextManager"],
        "ctxhealth.handover.package": ["HandoverPackage"],
        "ctxhealth.model.detector": ["Change", "Detector", "Exchange"],
        "ctxhealth.model.errors": [
            "BudgetError",
            "ContextHealthError",
            "InputError",
            "PolicyError",
            "RunHalted",
            "SessionNotFoundError",
            "StoreError",
        ],
        "ctxhealth.model.finding": ["Cleared", "Finding", "Severity"],
        "ctxhealth.model.format": ["Format"],
        "ctxhealth.model.intervention": ["Intervention"],
        "ctxhealth.model.message": ["Message"],
        "ctxhealth.model.parts": ["Media", "Opaque", "Text", "Thinking", "ToolCall", "ToolResult"],
        "ctxhealth.model.settings": ["ModelSpec", "Settings"],
        "ctxhealth.model.step": ["Step", "Tool", "Usage"],
        "ctxhealth.packs.bom": ["BillOfMaterials"],
        "ctxhealth.packs.compiled": ["CompiledPack"],
        "ctxhealth.packs.items": ["Attachment"],
        "ctxhealth.packs.memory": ["Memory"],
        "ctxhealth.packs.pack": ["ContextPack"],
        "ctxhealth.packs.policy": ["ContextPolicy"],
        "ctxhealth.packs.references": ["Reference"],
        "ctxhealth.packs.specs.spec": ["PackSpec"],
        "ctxhealth.packs.tools.budgeter": ["MCPToolBudgeter"],
        "ctxhealth.plugins.adapter": ["Adapter"],
        "ctxhealth.plugins.hooks": ["hookimpl"],
        "ctxhealth.repair.compressed": ["Compressed"],
        "ctxhealth.repair.compressing": ["acompress", "compress"],
        "ctxhealth.repair.policy": ["Guard"],
        "ctxhealth.repair.shrinking": ["Loss"],
        "ctxhealth.runtime.attaching": ["start", "stop", "wrap"],
        "ctxhealth.runtime.checkpoints": ["checkpoint"],
        "ctxhealth.runtime.monitor": ["Monitor"],
        "ctxhealth.runtime.process": ["flush"],
        "ctxhealth.runtime.scope": ["get_session_id", "session"],
        "ctxhealth.sessions.diffing": ["context_diff"],
        "ctxhealth.sessions.healing": ["HealingStats", "healing_stats"],
        "ctxhealth.sessions.resuming": ["resume"],
        "ctxhealth.sessions.scanning": ["ScanResult", "scan"],
        "ctxhealth.sessions.session": ["Session"],
        "ctxhealth.sessions.stores": ["sql"],
        "ctxhealth.text.scanning": ["ContextScanner"],
        "ctxhealth_report.mri": ["ContextMRI"],
        "ctxhealth_report.summary": ["report"],
    },
)
