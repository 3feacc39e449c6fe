"""As much of GitHub's API as gh and the proxy use, for the repository acme/widgets.

Pull requests 1 to 30 are open and green. 31 has a failing check, 29 one that is not required, and 32 is into `release`. 41 to 43 are issues.
"""

import base64
import json
import re

TOKEN = "gho_" + "real1" * 7
GIT_AUTHORIZATION = "Basic " + base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
SITE = "https://github.com/acme/widgets"
REPOSITORY = {
    "__typename": "Repository",
    "id": "R_1",
    "name": "widgets",
    "nameWithOwner": "acme/widgets",
    "owner": {"login": "acme"},
    "viewerPermission": "ADMIN",
    "hasIssuesEnabled": True,
    "defaultBranchRef": {"name": "main"},
}


class GitHub:
    def __init__(self):
        self.things = {}
        for number in range(1, 33):
            self.add(
                "PullRequest",
                number,
                f"topic/{number}",
                "release" if number == 32 else "main",
            )
        self.things[30] |= {
            "baseRefName": "topic/29",
            "stack": {"base": {"ref": "main"}},
        }
        self.things[31]["mergeStateStatus"] = "BLOCKED"
        for number in range(41, 44):
            self.add("Issue", number)

    def add(self, kind, number=None, head=None, base=None):
        number = number or max(self.things) + 1
        self.things[number] = {
            "__typename": kind,
            "id": f"N_{number}",
            "number": number,
            "title": f"Thing {number}",
            "state": "OPEN",
            "url": f"{SITE}/{'issues' if kind == 'Issue' else 'pull'}/{number}",
            "author": {"__typename": "User", "login": "ada"},
            "repository": REPOSITORY,
        }
        if head:
            self.things[number] |= {
                "baseRefName": base,
                "headRefName": head,
                "headRefOid": f"{number:040x}",
                "headRepositoryOwner": {"login": "acme"},
                "isCrossRepository": False,
                "mergeStateStatus": "CLEAN",
                "commits": {"nodes": [{"commit": {"oid": f"{number:040x}"}}]},
            }
        return self.things[number]

    def answer(self, method, path, body, authorization):
        if authorization.split(" ")[-1] != TOKEN:
            return 401, {"message": "Bad credentials"}
        body = json.loads(body or "{}")
        if path == "/repositories/1":
            return 200, {"full_name": "acme/widgets"}
        path = path.replace("/repositories/1/", "/repos/acme/widgets/")
        if path == "/graphql":
            return 200, self.graphql(body["query"], body.get("variables") or {})
        return self.rest(method, path.removeprefix("/repos/acme/widgets/"), body)

    def rest(self, method, path, body):
        if (method, path) == ("POST", "pulls"):
            return 201, as_rest(self.add("PullRequest", None, body["head"], body["base"]))
        if path.startswith("actions/runs?"):
            return 200, {"workflow_runs": [{"id": 7}]}
        if not (match := re.fullmatch(r"(?:pulls|issues)/(\d+)(/[\w-]+)?", path)):
            return (204, "") if method == "DELETE" else (200, {})
        thing, part = self.things.get(int(match[1])), match[2]
        if not thing:
            return 404, {"message": "Not Found"}
        if part == "/merge":
            if thing["state"] != "OPEN":
                return 405, {"message": "Pull Request is not mergeable"}
            thing["state"] = "MERGED"
            return 200, {"merged": True}
        if part == "/merge-async":
            thing["state"] = "MERGED"
            return 202, {"status": "pending"}
        if part == "/comments":
            return 201, {"id": 900, "html_url": f"{thing['url']}#issuecomment-900"}
        if method == "PATCH":
            thing["state"] = body.get("state", thing["state"]).upper()
        return 200, as_rest(thing)

    def graphql(self, query, variables):
        if mutation := re.match(r"\s*mutation[^{]*\{\s*(\w+)", query):
            return {"data": {mutation[1]: self.mutate(mutation[1], variables.get("input", {}))}}
        if "isRequired" in query:
            checks = [{"result": None, "isRequired": True}]
            checks += [{"state": "FAILURE", "isRequired": False}] * (variables["id"] == "N_29")
            rollup = {"contexts": {"pageInfo": {"hasNextPage": False}, "nodes": checks}}
            return {"data": {"node": {"commits": {"nodes": [{"commit": {"statusCheckRollup": rollup}}]}}}}
        if "node(id:" in query:
            return {"data": {"node": self.node(variables["id"])}}
        if "__type(" in query:
            part = "enumValues" if "enumValues" in query else "fields"
            return {"data": {name: {part: []} for name in re.findall(r"(\w+): *__type", query)}}
        if "UserCurrent" in query:
            return {"data": {"viewer": {"login": "ada"}}}
        if "search(" in query:
            nodes = [self.things[number] for number in [*range(1, 13), 31]]
            return {
                "data": {
                    "search": {
                        "issueCount": len(nodes),
                        "nodes": nodes,
                        "pageInfo": {"hasNextPage": False},
                    }
                }
            }
        found = dict(REPOSITORY)
        thing = self.things.get(variables.get("number") or variables.get("pr_number"))
        found |= {"pullRequest": thing, "issue": thing}
        for field, kind in [("pullRequests", "PullRequest"), ("issues", "Issue")]:
            nodes = [one for one in self.things.values() if (one["__typename"], one["state"]) == (kind, "OPEN")]
            if head := variables.get("headRefName") or variables.get("headBranch"):
                nodes = [one for one in nodes if one.get("headRefName") == head]
            found[field] = {
                "totalCount": len(nodes),
                "nodes": nodes,
                "pageInfo": {"hasNextPage": False},
            }
        return {"data": {"repository": found, "repo_000": found} if "repo_000" in query else {"repository": found}}

    def node(self, node_id):
        return REPOSITORY if node_id == "R_1" else self.things.get(int(node_id.removeprefix("N_")))

    def mutate(self, name, given):
        if name == "createPullRequest":
            made = self.add("PullRequest", None, given["headRefName"], given["baseRefName"])
            return {"pullRequest": {"id": made["id"], "url": made["url"]}}
        if name == "revertPullRequest":
            return {"revertPullRequest": {"url": self.add("PullRequest", None, "revert", "main")["url"]}}
        thing = self.node(next(value for key, value in given.items() if key.endswith("Id")))
        if name == "addComment":
            return {"commentEdge": {"node": {"url": f"{thing['url']}#issuecomment-900"}}}
        thing["state"] = "MERGED" if name == "mergePullRequest" else "CLOSED"
        return {}


def as_rest(thing):
    shown = {
        "number": thing["number"],
        "node_id": thing["id"],
        "html_url": thing["url"],
        "state": "open" if thing["state"] == "OPEN" else "closed",
        "user": thing["author"],
    }
    if thing["__typename"] == "Issue":
        return shown
    repo = {"full_name": "acme/widgets"}
    return shown | {
        "pull_request": {"merged_at": "2027-01-01T00:00:00Z" if thing["state"] == "MERGED" else None},
        "base": {"ref": thing["baseRefName"], "repo": repo},
        "head": {"ref": thing["headRefName"], "sha": thing["headRefOid"], "repo": repo},
        "stack": thing.get("stack"),
        "mergeable_state": thing["mergeStateStatus"].lower(),
    }
