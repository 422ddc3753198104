from pathlib import Path

from geiton_service.app import openapi_yaml

OPENAPI = Path(__file__).parents[2] / "openapi.yaml"


def test_openapi_yaml_is_current():
    assert OPENAPI.read_text() == openapi_yaml(), "run: geiton openapi > openapi.yaml"


def test_the_interactive_docs_need_nothing_from_the_web(service):
    page = service.http.get("/docs/").text
    assert "swagger-ui-bundle.js" in page
    assert "https://" not in page
    assert service.http.get("/docs/swagger-ui-bundle.js").status_code == 200
    assert "/v1/models/{name}/tag" in service.get("/openapi.json")["paths"]
