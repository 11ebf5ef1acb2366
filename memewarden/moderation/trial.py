"""Try a draft policy on posts that have been judged already."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from memewarden.moderation.assessment import Outcome
from memewarden.moderation.decision import decide, gravest
from memewarden.moderation.policy import Action, Policy
from memewarden.moderation.post import Post
from memewarden.moderation.review import Resolution

POSTS_TRIED = 1000

Actions = tuple[Action, ...]


@dataclass(frozen=True)
class PastPost:
    """What a policy needs to know of a decided case, and how moderators ended it."""

    post: Post
    outcomes: list[Outcome]
    resolution: Resolution | None

    def actions_under(self, policy: Policy) -> Actions:
        """Return what a policy asks for, whatever its mode."""
        post = self.post
        if policy.exempt.covers(post.channels, post.author_roles, post.author):
            return ()
        return decide(policy, self.outcomes[gravest(policy, self.outcomes, post)], post).actions


def changes(
    current: Policy, draft: Policy, posts: Iterable[PastPost]
) -> dict[tuple[Actions, Actions], list[PastPost]]:
    """Group the posts that a draft treats otherwise, by their actions before and after."""
    groups = defaultdict(list)
    for past in posts:
        before, after = past.actions_under(current), past.actions_under(draft)
        if before != after:
            groups[before, after].append(past)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))
