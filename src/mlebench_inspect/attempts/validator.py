"""The validator as a tool."""

from inspect_ai.tool import Tool, tool

from mlebench_inspect.attempts.live import current_attempt


@tool
def validate_submission() -> Tool:
    """A tool that tells an agent whether a file is a valid submission and, if not, why. It never gives a score."""

    async def execute(path: str = "") -> str:
        """Check whether a file is a valid submission. This does not tell you its score.

        Args:
            path: The CSV file to check. Leave it empty to check your submission in its place.
        """
        return (await current_attempt().validate(path or None)).message

    return execute
