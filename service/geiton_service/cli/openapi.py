"""`geiton openapi`."""

import click

from geiton_service.app import openapi_yaml


@click.command()
def openapi() -> None:
    """Print the API's OpenAPI description, as in openapi.yaml."""
    click.echo(openapi_yaml().encode(), nl=False)
