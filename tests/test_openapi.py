import subprocess
import sys

from helpers import another_photo
from processes import Server


def test_schemathesis_finds_no_server_error(tmp_path):
    with Server() as server:
        image_id = server.upload(another_photo(3))
        session_id = server.http.post("/v1/sessions", json={"image_id": image_id}).json()["id"]
        # Real ids take the generated requests past the 404s, and leaving out DELETE keeps them real.
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\nimage_id = "{image_id}"\nsession_id = "{session_id}"\n'
        )
        flags = ["--checks", "not_a_server_error,response_schema_conformance", "--phases", "examples,fuzzing"]
        flags += ["--exclude-method", "DELETE", "--max-examples", "25", "--seed", "1"]
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json", *flags]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        assert server.metric("gazeseg_request_seconds_count", route="/v1/images/{image_id}/segment", status="200") > 5
