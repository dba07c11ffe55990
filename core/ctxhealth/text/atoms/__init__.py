"""Rules, decisions and tasks in ordinary speech: finding them, and telling whether another text still says them."""

from ctxhealth.text.atoms.extraction import Atom, extract_atoms
from ctxhealth.text.atoms.lifting import lifts
from ctxhealth.text.atoms.passage import Passage
from ctxhealth.text.atoms.splitting import sentences
from ctxhealth.text.atoms.tokens import terms

__all__ = ["Atom", "Passage", "extract_atoms", "lifts", "sentences", "terms"]
