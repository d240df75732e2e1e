"""The commands. Run them in the Pulumi project's folder. `comment` needs only Python's standard library."""

import argparse
import os
import secrets
import shutil
import sys
from pathlib import Path

from pull_requests import comments
from pull_requests.github import PullRequest
from pull_requests.results import Result

_GITHUB = ("GITHUB_API_URL", "GITHUB_REPOSITORY", "GITHUB_TOKEN")


def main() -> int:
    args = _parser().parse_args()
    if args.action == "comment":
        _comment(args)
        return 0
    # A result of an earlier run must not stand in for one that fails from here on.
    if args.action == "preview":
        Result.unfinished(args.stack).save(args.results)
    flags = _flags(args)
    if args.action == "up":
        # In place of this process, so that a cancelled job's signal reaches Pulumi. Its preview runs first.
        os.execvp("pulumi", ["pulumi", "up", "--yes", "--suppress-outputs", *flags])

    from pull_requests.previews import preview

    result = preview(args.stack, [*flags, "--refresh", "--expect-no-changes"] if args.action == "drift" else flags)
    if args.action == "preview":
        result.save(args.results)
    _log(result)
    return 0 if result.passed else 1


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m pull_requests", description=__doc__)
    actions = parser.add_subparsers(dest="action", required=True)
    preview = actions.add_parser("preview", help="preview a stack with its profile, and save the result")
    up = actions.add_parser("up", help="update a stack with its profile")
    drift = actions.add_parser("drift", help="fail if the cluster differs from the stack's settings")
    for action in (preview, up, drift):
        action.add_argument("stack")
        action.add_argument("--pack", type=Path, default=Path("policy"), help="default: policy")
        action.add_argument("--profile", type=Path, help="default: <pack>/profiles/<stack>.json")
    comment = actions.add_parser("comment", help="print the comment for saved results, or post it")
    comment.add_argument("stacks", nargs="+")
    comment.add_argument("--pull-request", type=int, help=f"post it there; needs {', '.join(_GITHUB)}")
    comment.add_argument("--author", default="github-actions[bot]", help="the login that the token belongs to")
    comment.add_argument("--commit", help="the commit that was previewed")
    comment.add_argument("--log-url", help="the address of the job's log")
    for action in (preview, comment):
        action.add_argument("--results", type=Path, required=True, help="the folder of the saved results")
    return parser


def _flags(args: argparse.Namespace) -> list[str]:
    profile = args.profile or args.pack / "profiles" / f"{args.stack.rpartition('/')[2]}.json"
    if not profile.is_file():
        sys.exit(f"{profile} does not exist; add it, or name another profile with --profile")
    if not shutil.which("pulumi"):
        sys.exit("pulumi is not on PATH; install it: https://www.pulumi.com/docs/install/")
    return [
        "--non-interactive",
        f"--stack={args.stack}",
        f"--policy-pack={args.pack}",
        f"--policy-pack-config={profile}",
    ]


def _log(result: Result) -> None:
    text = comments.section(result, sys.maxsize)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        Path(summary).write_text(comments.section(result), encoding="utf-8")
    if os.environ.get("GITHUB_ACTIONS"):
        # A chart's line that starts with :: would be a command to the runner.
        token = secrets.token_hex(16)
        text = f"::stop-commands::{token}\n{text}\n::{token}::"
    print(text)


def _comment(args: argparse.Namespace) -> None:
    body = comments.comment([Result.load(args.results, stack) for stack in args.stacks], args.commit, args.log_url)
    if args.pull_request is None:
        print(body, end="")
        return
    if missing := [name for name in _GITHUB if not os.environ.get(name)]:
        sys.exit(f"--pull-request needs {', '.join(missing)}")
    api_url, repository, token = (os.environ[name] for name in _GITHUB)
    try:
        PullRequest(api_url, repository, args.pull_request, token, args.author).keep_comment(body)
    except OSError as error:
        sys.exit(f"The comment was not posted: {error}. The token needs write access to pull requests")


if __name__ == "__main__":
    sys.exit(main())
