"""What the bot writes to moderators by modmail."""

from collections.abc import Sequence
from datetime import UTC, datetime

from memewarden.bot.reddit.modmail import Letter
from memewarden.bot.reddit.roster import PERMISSIONS
from memewarden.bot.reddit.text import code
from memewarden.moderation.case import Case, Task

WIKI_PAGE = "memewarden"
LACKING = "permissions"
NO_WIKI = "wiki"

_NEEDED_TO = {
    "posts": "see edits, approvals and held posts, or remove and lock anything",
    "wiki": "read your policy, so the last one it read, or else the default, is in force",
    "mail": "answer `explain`",
    "flair": "set the flair that your policy asks for",
}


def hello(subreddit: str) -> Letter:
    """Say how to work with the bot."""
    body = f"""\
Hello! I now scan the images posted here for hate, and report what I find to your mod queue with \
a score and a few keywords. I make mistakes, so I remove nothing unless your policy says to.

* **Policy.** Edit {_wiki_link(subreddit)}. Only moderators can see it.
* **False alarm?** Approve the post. I never undo an approval.
* **Hate?** Remove the post. If your removal reason is under `hate_reasons` in the policy, I \
record that you agreed.
* **Why was it reported?** Send modmail with `explain` and a link to the post or comment.
* **Rather see it on one page?** Send modmail with `console`, and I send you a link."""
    return Letter("hello", "memewarden is watching this subreddit", body)


def lacking(permissions: Sequence[str]) -> Letter:
    """Name the permissions that the bot lacks, and what that costs."""
    lines = (f"* Without **{PERMISSIONS[p]}** it cannot {_NEEDED_TO[p]}." for p in permissions)
    body = "Please give the bot's account these moderator permissions.\n\n" + "\n".join(lines)
    return Letter(LACKING, f"memewarden lacks permissions: {', '.join(permissions)}", body)


def policy_refused(subreddit: str, revision: str, problems: str) -> Letter:
    """Say why an edit of the wiki page is not in force."""
    lines = "\n".join(f"* {code(line, 600)}" for line in problems.splitlines())
    body = (
        f"The latest edit of {_wiki_link(subreddit)} cannot be used, so the last good policy "
        f"stays in force.\n\n{lines}"
    )
    return Letter("policy", f"memewarden refused a policy edit ({revision[:8]})", body)


def wiki_disabled(subreddit: str, preset: str | None) -> Letter:
    """Say that the policy cannot be read, and which applies: a preset, or the last one read."""
    policy = f"the default policy, `{preset}`," if preset else "the last good policy that I read"
    body = (
        f"This subreddit's wiki is disabled, so I cannot read {_wiki_link(subreddit)}. Until you "
        f"enable the wiki, {policy} stays in force. It is enough to enable it for moderators."
    )
    return Letter(NO_WIKI, "memewarden cannot read its policy: the wiki is disabled", body)


def failed(case: Case, task: Task, now: float) -> Letter:
    """Say that Reddit refused an action. The date in the subject makes this daily at most."""
    day = datetime.fromtimestamp(now, UTC).date()
    body = (
        f"The `{task}` action on {_post_link(case)} failed: {case.steps[task].problem}.\n\n"
        "Posts are still reported. There will be no more modmail about this today."
    )
    return Letter(f"failed-{task}", f"memewarden could not {task} ({day})", body)


def flagged_again(case: Case, summary: str) -> Letter:
    """Stand in for a second report, which Reddit would drop."""
    body = f"An image was added to {_post_link(case)} after it was reviewed.\n\n{code(summary)}"
    subject = f"memewarden flagged an edit (case {case.number}, image {case.verdict.position + 1})"
    return Letter("edited", subject, body)


def _wiki_link(subreddit: str) -> str:
    return f"[the policy page](https://www.reddit.com/r/{subreddit}/wiki/{WIKI_PAGE})"


def _post_link(case: Case) -> str:
    return f"[case {case.number}]({case.post.url})"
