"""A server on loopback that speaks enough of Reddit's API to the real PRAW, faults included."""

import html
import time
from collections import Counter, defaultdict
from contextlib import asynccontextmanager
from email.utils import formatdate

from aiohttp import BasicAuth, web
from aiohttp.test_utils import TestServer

from memewarden.bot.reddit import account, posts
from tests.fakes.reddit_endpoints import Endpoints, errors, failure
from tests.fakes.reddit_payloads import new_id
from tests.fakes.reddit_site import Site

CLIENT_ID, SECRET, REFRESH_TOKEN = "an-app", "an-app-secret", "a-refresh-token"
CREDENTIALS = {
    "reddit_client_id": CLIENT_ID,
    "reddit_client_secret": SECRET,
    "reddit_refresh_token": REFRESH_TOKEN,
    "reddit_operator": "An_Operator",
}
WINDOW_SECONDS, TOKEN_SECONDS, DAY_SECONDS = 600, 3600, 86400
ALLOWANCE = 1000


def point_client_at(url, assign):
    """Replace every address of Reddit's that the bot knows."""
    assign(account, "WEB_URL", url)
    assign(account, "API_URL", url)
    assign(posts, "MEDIA_ORIGINS", (url,))


class SimulatedTime:
    """Stands in for the time module. It moves only when someone sleeps."""

    def __init__(self):
        # The store stamps a try by the real clock, and the mail that it sent must not seem older.
        midnight = (time.time() // DAY_SECONDS + 11) * DAY_SECONDS
        self.now = midnight + DAY_SECONDS / 3 + WINDOW_SECONDS / 2

    def install(self, assign):
        for module in ("prawcore.rate_limit", "prawcore.sessions", "memewarden.bot.reddit.client"):
            assign(f"{module}.time", self)

    def time(self):
        return self.now

    monotonic = time

    def monotonic_ns(self):
        return int(self.now * 1e9)

    def sleep(self, seconds):
        self.now += seconds


class FakeReddit(Site):
    """Signs the bot in, counts its requests against the allowance, and fails when told to."""

    def __init__(self, clock=time, allowance=ALLOWANCE):
        super().__init__(clock)
        self.allowance, self.used, self.refused = allowance, Counter(), 0
        self.requests, self.user_agents = [], set()
        self.refresh_tokens, self.codes, self.access_tokens = {}, {}, {}
        self.faults = defaultdict(list)
        self.app = web.Application(middlewares=[self._gate])
        self.app.router.add_post("/api/v1/access_token", self._access_token)
        self.app.router.add_get("/api/v1/authorize", self._authorize)
        self.app.router.add_get("/media/{name}", self._file)
        self.scopes = Endpoints(self).register(self.app.router)
        self.refresh_tokens[REFRESH_TOKEN] = set(self.scopes.values())

    @asynccontextmanager
    async def serving(self, assign):
        async with TestServer(self.app, access_log=None) as server:
            self.url = str(server.make_url("").origin())
            point_client_at(self.url, assign)
            yield self

    def fail(self, path, status, *, times=1, took_effect=False):
        """Fail the next requests whose path has this in it. A word is an error inside a 200."""
        self.faults[path] += [(status, took_effect)] * times

    def count(self, path=""):
        return sum(path in asked for _, asked in self.requests)

    @web.middleware
    async def _gate(self, request, handler):
        self.user_agents.add(request.headers.get("User-Agent"))
        if request.match_info.handler not in self.scopes:
            reply = await self._with_faults(request, handler)
        else:
            self.requests.append((self.clock.time(), f"{request.method} {request.path}"))
            reply = self._refuse_token(request) or await self._metered(request, handler)
            if "raw_json" not in request.query and reply.text:
                reply.text = html.escape(reply.text, quote=False)
        reply.headers["Date"] = formatdate(self.clock.time(), usegmt=True)
        return reply

    def _refuse_token(self, request):
        token = request.headers.get("Authorization", "").removeprefix("bearer ")
        expiry, scopes = self.access_tokens.get(token, (0, ()))
        if expiry < self.clock.time():
            reply, error = failure(401), "invalid_token"
        elif self.scopes[request.match_info.handler] not in scopes:
            reply, error = failure(403), "insufficient_scope"
        else:
            return None
        reply.headers["www-authenticate"] = f'Bearer realm="reddit", error="{error}"'
        return reply

    async def _metered(self, request, handler):
        window, elapsed = divmod(int(self.clock.time()), WINDOW_SECONDS)
        self.used[window] += 1
        over = self.used[window] > self.allowance
        self.refused += over
        reply = failure(429) if over else await self._with_faults(request, handler)
        reply.headers["x-ratelimit-used"] = str(self.used[window])
        reply.headers["x-ratelimit-remaining"] = f"{max(self.allowance - self.used[window], 0):.1f}"
        reply.headers["x-ratelimit-reset"] = str(WINDOW_SECONDS - elapsed)
        return reply

    async def _with_faults(self, request, handler):
        asked = f"{request.method} {request.path}"
        waiting = next((due for path, due in self.faults.items() if due and path in asked), None)
        status, took_effect = waiting.pop(0) if waiting else (None, True)
        if took_effect:
            try:
                reply = await handler(request)
            except web.HTTPClientError as error:
                reply = failure(error.status)
        if isinstance(status, str):
            return errors(status)
        return web.Response(status=status, text="<html>Trouble</html>") if status else reply

    async def _authorize(self, request):
        """The bot's account chooses Allow."""
        query, code = request.query, new_id()
        assert (query["client_id"], query["duration"]) == (CLIENT_ID, "permanent")
        self.codes[code, query["redirect_uri"]] = set(query["scope"].split())
        location = f"{query['redirect_uri']}/?state={query['state']}&code={code}#_"
        return web.Response(status=302, headers={"Location": location})

    async def _access_token(self, request):
        form, reply = await request.post(), {}
        if BasicAuth.decode(request.headers["Authorization"])[:2] != (CLIENT_ID, SECRET):
            return failure(401)
        if form["grant_type"] == "authorization_code":
            if not (scopes := self.codes.pop((form["code"], form["redirect_uri"]), None)):
                return web.json_response({"error": "invalid_grant"})
            reply["refresh_token"] = f"refresh-{new_id()}"
            self.refresh_tokens[reply["refresh_token"]] = scopes
        elif not (scopes := self.refresh_tokens.get(form["refresh_token"])):
            return failure(400)
        token = f"access-{new_id()}"
        self.access_tokens[token] = (self.clock.time() + TOKEN_SECONDS, scopes)
        reply |= {"access_token": token, "expires_in": TOKEN_SECONDS, "scope": " ".join(scopes)}
        return web.json_response(reply)

    async def _file(self, request):
        content = self.files.get(request.match_info["name"])
        if content is None or request.query.get("s") != "signature":
            return failure(404)
        return web.Response(body=content, content_type="image/png")
