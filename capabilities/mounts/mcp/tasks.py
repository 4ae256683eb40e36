"""Call a tool that runs only as a task, as MCP 2025-11-25 has them, and wait for its result."""

import asyncio
from contextlib import suppress
from typing import Any

from mcp import Client, types
from mcp.shared.exceptions import MCPError

_CANCEL_SECONDS = 1


async def admit_tasks(message: Any, call_next: Any) -> Any:
    """A client's middleware. The SDK refuses an answer to `tools/call` that has no `content`."""
    answer = await call_next(message)
    is_task = message.method == "tools/call" and isinstance(answer, dict) and "task" in answer
    return {"content": [], **answer} if is_task else answer


async def call_as_task(
    client: Client, name: str, input: dict[str, Any], on_progress: Any
) -> types.CallToolResult:
    send = client.session.send_request
    params = types.CallToolRequestParams(name=name, arguments=input, task=types.TaskMetadata())
    request = types.CallToolRequest(params=params)
    task = (await send(request, types.CreateTaskResult, progress_callback=on_progress)).task
    waiting = types.GetTaskPayloadRequestParams(task_id=task.task_id)
    try:
        return await send(types.GetTaskPayloadRequest(params=waiting), types.CallToolResult)
    except asyncio.CancelledError:
        cancel = types.CancelTaskRequest(params=types.CancelTaskRequestParams(task_id=task.task_id))
        with suppress(MCPError):
            await send(cancel, types.CancelTaskResult, _CANCEL_SECONDS)
        raise
