"""Result budgets: cut a result so that it still meets its type, and keep the rest for later."""

from .fitting import fit_reply

__all__ = ["fit_reply"]
