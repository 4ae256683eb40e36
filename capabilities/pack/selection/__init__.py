"""Which files and changes a call takes, and which of them a leak holds back."""
