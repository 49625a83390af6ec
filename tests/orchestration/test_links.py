from pipeline.orchestration.links import REPORT_VARIABLE
from pipeline.orchestration.wiring import build_definitions


def test_public_assets_link_to_the_report_only_while_it_is_served(lab, monkeypatch):
    def links():
        specs = build_definitions(lab.config_file).resolve_all_asset_specs()
        return {
            s.key.to_user_string(): s.metadata["live report"].url
            for s in specs
            if "live report" in s.metadata
        }

    assert links() == {}
    monkeypatch.setenv(REPORT_VARIABLE, address := "http://127.0.0.1:3900/")
    found = links()
    assert (found["report"], found["findings"]) == (address, f"{address}#findings")
    assert "ingested/points" not in found
