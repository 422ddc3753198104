from typing import Any

from marshmallow import Schema
from msgspec import Struct, structs

from geiton.server.storage.connection import Transaction
from geiton.server.storage.tokens import SCOPES, AccessToken
from geiton_service.http import fields as common
from geiton_service.http.access import caller, needs
from geiton_service.http.context import store
from geiton_service.http.fields import PageSchema, page_of
from geiton_service.http.parsing import Blueprint
from geiton_service.http.replies import Reply, returns, writes

blueprint = Blueprint("tokens", __name__, url_prefix="/v1", description="Who may do what.")


class TokenRequestSchema(Schema):
    name = common.name("Who or what holds it.", "eleni", required=True)
    scope = common.choice(SCOPES, "Each includes those before it.", required=True)
    model = common.name("Limits the token to one model.", "el", allow_none=True)


class NewToken(AccessToken, frozen=True, kw_only=True):
    """A token with its secret, which is shown once and never stored."""

    token: str | None


class TokenList(Struct):
    tokens: list[AccessToken]
    next: int | None


@blueprint.get("/tokens")
@needs("admin")
@blueprint.arguments(PageSchema, location="query")
@returns(TokenList)
def list_tokens(query: dict[str, Any]) -> TokenList:
    """List the tokens, without their secrets"""
    return TokenList(*page_of(store().tokens.all(), query))


@blueprint.post("/tokens")
@needs("admin")
@blueprint.arguments(TokenRequestSchema, example={"name": "eleni", "scope": "annotate"})
@writes(NewToken, 201)
def create_token(transaction: Transaction, body: dict[str, Any]) -> Reply:
    """Create a token"""
    token = AccessToken(**body)
    secret = store().tokens.create(transaction, token)
    created = NewToken(**structs.asdict(token), token=secret)
    return Reply(created, repeated=structs.replace(created, token=None))


@blueprint.delete("/tokens/<token_name>")
@needs("admin")
@writes(AccessToken)
def revoke_token(transaction: Transaction, token_name: str) -> AccessToken:
    """Revoke a token, at once"""
    return store().tokens.revoke(transaction, token_name)


@blueprint.get("/caller")
@needs("tag", checks_model=True)
@returns(AccessToken)
def get_caller() -> AccessToken:
    """Show your own token's name, scope and model"""
    return caller()
