"""Build the bridge's jar: `python bridge/build.py [--check]`. It needs JDK 17 and the sandbox.

With --check, fail if the jar in the package was not built from the current source.
"""

import hashlib
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
JAR = ROOT / "mrtools/storage/bridge.jar"
SOURCES = sorted((ROOT / "bridge/mrtools").glob("*.java"))


def build_jar_entries() -> dict[str, bytes]:
    classpath = ":".join(map(str, (ROOT / ".hadoop/share").rglob("*.jar")))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in SOURCES)).hexdigest()
    with tempfile.TemporaryDirectory() as directory:
        options = ["--release", "8", "-proc:none", "-Xlint:-options", "-cp", classpath]
        subprocess.run(["javac", *options, "-d", directory, *SOURCES], check=True)
        classes = {
            f"mrtools/{path.name}": path.read_bytes()
            for path in sorted(Path(directory).rglob("*.class"))
        }
    manifest = f"Manifest-Version: 1.0\nSource: {digest[:32]}\n"
    return {"META-INF/MANIFEST.MF": manifest.encode()} | classes


def main() -> None:
    entries = build_jar_entries()
    if "--check" in sys.argv:
        with zipfile.ZipFile(JAR) as jar:
            if {name: jar.read(name) for name in jar.namelist()} != entries:
                sys.exit("The jar differs from its source, as JDK 17 builds it. Run `make jar`.")
        return
    with zipfile.ZipFile(JAR, "w") as jar:
        for name, data in entries.items():
            jar.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
