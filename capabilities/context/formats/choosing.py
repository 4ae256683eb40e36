"""The adapter of each format."""

from ..message_types import MessageFormat
from .adapter import Adapter
from .anthropic import AnthropicAdapter
from .chat import ChatAdapter
from .responses import ResponsesAdapter

ADAPTERS: dict[MessageFormat, Adapter] = {
    MessageFormat.OPENAI_CHAT: ChatAdapter(),
    MessageFormat.ANTHROPIC: AnthropicAdapter(),
    MessageFormat.OPENAI_RESPONSES: ResponsesAdapter(),
}
