// Runs pytest in Pyodide. Usage: node pyodide.mjs PACKAGES PROJECT [pytest's arguments]
import { loadPyodide } from "pyodide";

const [packages, project, ...options] = process.argv.slice(2);
const python = await loadPyodide({ env: { PYTHONPATH: "/packages" } });
python.mountNodeFS("/packages", packages);
python.mountNodeFS("/project", project);
python.FS.chdir("/project");
python.runPython("import importlib; importlib.invalidate_caches()");
process.exit(python.runPython(`import pytest; int(pytest.main(${JSON.stringify(options)}))`));
