"""The routes. All lie under the token: the review page, `api/`, and the output folder as `out/`."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from importlib import resources
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from bidsapp.derivatives.layout import MASKS, ExamFiles
from bidsapp.derivatives.marks import Mark, Review, change_mark
from bidsapp.derivatives.masks import MaskChanged, mask_hashes
from bidsapp.derivatives.records import read_record
from bidsapp.errors import InputError, report_failure
from bidsapp.files import fingerprint
from bidsapp.report.layers import described, zipped
from bidsapp.report.pages import niivue_zipped, render
from bidsapp.review.edits import CHANGED, Edit, save_edit, version_path
from bidsapp.review.exam import open_exam
from bidsapp.review.study import Study, Unknown
from bidsapp.review.visit import describe_visit

STATUSES: dict[type, int] = {Unknown: 404, MaskChanged: 409}
ZIPPED = {"Content-Encoding": "gzip"}

Handler = Callable[[Study, Request, bytes], Response]


class MarkChange(BaseModel):
    subject: str
    session: str
    field: Literal["review", "note"]
    value: Annotated[str, Field(max_length=2000)]
    seen: str  # the value that it replaces
    versions: dict[str, str] | None = None  # the hashes of the masks that the reader has on the screen
    masks_sha256: str | None = None  # the same in one hash, from a subject's or the group's page


def make_app(study: Study, token: str) -> Starlette:
    def route(path: str, handler: Handler, method: str = "GET") -> Route:
        return Route(path, _endpoint(study, handler), methods=[method])

    routes = [
        route("/", _page),
        route("/niivue.js", lambda *_: Response(niivue_zipped(), headers=ZIPPED, media_type="text/javascript")),
        route("/api/sessions", lambda *_: JSONResponse({"sessions": study.work_list()})),
        route("/api/visit", _visit),
        route("/api/layer", _layer),
        route("/api/mark", _mark, "POST"),
        route("/api/save", _save, "POST"),
        route("/api/group", _group, "POST"),
        Mount("/static", StaticFiles(directory=str(resources.files("bidsapp.review") / "static"))),
        Mount("/out", StaticFiles(directory=study.root)),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _endpoint(study: Study, handler: Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            return await run_in_threadpool(handler, study, request, await request.body())
        except ValidationError as error:
            return PlainTextResponse(f"The request cannot be read: {error.errors()[0]['msg']}", 400)
        except (InputError, OSError) as error:
            status = STATUSES.get(type(error), 422)
            return PlainTextResponse(study.context.shareable(str(error)), status)
        except Exception as error:
            return PlainTextResponse(study.context.shareable(report_failure("the request", error)), 500)

    return endpoint


def _named_exam(study: Study, request: Request) -> ExamFiles:
    return study.exam(request.query_params.get("subject", ""), request.query_params.get("session", ""))


def _page(study: Study, request: Request, body: bytes) -> Response:
    return HTMLResponse(render("review.html", folder_key=fingerprint(study.root.resolve())[:16]))


def _visit(study: Study, request: Request, body: bytes) -> Response:
    return JSONResponse(describe_visit(study, _named_exam(study, request)))


def _layer(study: Study, request: Request, body: bytes) -> Response:
    exam, name = open_exam(study.bids_root, _named_exam(study, request)), request.query_params.get("name", "")
    if name in MASKS:
        version = request.query_params.get("version")
        image, white = exam.shown_mask(name, version_path(exam.files, version) if version else None), None
    else:
        image, white = exam.image(name)
    layer = json.dumps(described(image.grid) | {"white": white})
    return Response(zipped(image), headers=ZIPPED | {"X-Layer": layer}, media_type="application/octet-stream")


def _mark(study: Study, request: Request, body: bytes) -> Response:
    asked, written = MarkChange.model_validate_json(body), True
    files = study.exam(asked.subject, asked.session)
    versions = mask_hashes(files)  # once, so that the mark names the very masks that are checked here
    if asked.field == "review" and asked.value not in ("", Review.ACCEPTED, Review.REJECTED):
        raise InputError("A session is accepted, rejected or not reviewed.")
    if (asked.field, asked.value) == ("review", Review.ACCEPTED):
        if (record := read_record(files)) is None or record.error:
            raise InputError("It failed, so it has no masks to accept.")
        if asked.versions not in (None, versions):
            raise MaskChanged(f"{CHANGED} Open the visit again, and look at it.")
        if asked.masks_sha256 not in (None, fingerprint(versions)):
            raise MaskChanged(f"{CHANGED} Accept it under Review and correct, which shows the new one.")

    def change(mark: Mark) -> Mark:
        nonlocal written
        if not (written := (getattr(mark, asked.field) or "") in (asked.seen, asked.value)):
            return mark
        if asked.field == "note":
            return replace(mark, note=asked.value)
        review = Review(asked.value) if asked.value else None
        return replace(mark, review=review, masks_sha256=fingerprint(versions))

    mark = change_mark(study.root, asked.subject, asked.session, change)
    return JSONResponse(vars(mark) | {"written": written})


def _save(study: Study, request: Request, body: bytes) -> Response:
    edit = Edit.model_validate_json(body)
    return JSONResponse({"versions": save_edit(study.bids_root, study.exam(edit.subject, edit.session), edit)})


def _group(study: Study, request: Request, body: bytes) -> Response:
    # The statistics take seconds to import, which opening the first exam need not wait for.
    from bidsapp.workflows.group import run_group

    return JSONResponse({"failures": run_group(study.settings)})
