"""Puts each of Hermes's tool calls to sayso. Hermes runs the tool when a plug-in raises, so every failure is a block."""

import json
import os
import subprocess

COMMAND = "COMMAND"
UNAVAILABLE = (
    "sayso [unavailable]: {}, so nothing in this call ran. Do not look for a way around it. "
    "Tell the owner to run: sayso doctor"
)
briefings = {}


def start_folder():
    configured = os.path.expanduser(os.environ.get("TERMINAL_CWD", ""))
    return configured if os.path.isabs(configured) else os.getcwd()


def current_folder(tool_name, task_id):
    """Its shell remembers each `cd`."""
    from tools.approval import get_current_session_key
    from tools.terminal_tool import get_session_cwd

    session = get_current_session_key(default="") if tool_name == "terminal" else None
    return get_session_cwd(session or task_id) or start_folder()


def consult(event, tool_name=None, args=None, session_id="", task_id="", tool_call_id="", result=None, **_):
    """The reason for a block, and any text for the model."""
    try:
        payload = {
            "hook_event_name": event,
            "cwd": current_folder(tool_name, task_id),
            "session_id": session_id or None,
            "tool_name": tool_name,
            "tool_input": args,
            "tool_use_id": tool_call_id or None,
            "tool_response": result,
        }
        done = subprocess.run(
            ["/bin/sh", "-c", COMMAND],
            input=json.dumps(payload, default=str),
            env={**os.environ, "HERMES_PROJECT_DIR": start_folder()},
            capture_output=True,
            encoding="utf-8",
            timeout=25,
            check=False,
        )
        if done.returncode != 0:
            return done.returncode == 2 and done.stderr.strip() or UNAVAILABLE.format("the hook did not finish"), None
        return None, json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"] if done.stdout else None
    except Exception as error:  # noqa: BLE001 (Hermes would run the tool after any exception)
        return UNAVAILABLE.format(error), None


def before(**call):
    reason, _ = consult("PreToolUse", **call)
    return {"action": "block", "message": reason} if reason else None


def after(status=None, session_id="", **call):
    if status != "blocked":
        _, news = consult("PostToolUseFailure" if status == "error" else "PostToolUse", session_id=session_id, **call)
        if news:
            briefings[session_id] = f"{briefings.get(session_id) or ''}\n{news}"


def brief(session_id="", task_id="", **_):
    if session_id not in briefings:
        _, briefings[session_id] = consult("SessionStart", session_id=session_id, task_id=task_id)
    return briefings[session_id]


def register(ctx):
    ctx.register_hook("pre_tool_call", before)
    ctx.register_hook("post_tool_call", after)
    ctx.register_hook("pre_llm_call", brief)
