"""Result budgets: cut a result so that it still meets its type, and keep the rest for later."""
