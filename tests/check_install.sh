#!/usr/bin/env bash
# Installs textweave in a clean environment outside the checkout, and smoke-tests it.
#   tests/check_install.sh SOURCE [EXTRAS]      SOURCE: a wheel, or git+file://localhost/PATH
set -euo pipefail
repository_root="$(cd "$(dirname "$0")/.." && pwd)"
package_url="$1"
[[ "$package_url" == git+* ]] || package_url="file://$(realpath "$package_url")"
work_directory="$(mktemp -d)"
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"

"${PYTHON:-python3}" -m venv env
export PATH="$work_directory/env/bin:$PATH"
install_package() {
    # The extra pyg needs an older torch than the pinned one.
    [ "$1" = "[pyg]" ] || local constraint_flag="--constraint=$repository_root/constraints.txt"
    pip install --quiet --no-compile ${constraint_flag:+"$constraint_flag"} "textweave$1 @ $package_url"
}

install_package ""
python "$repository_root/examples/docstrings.py" .
textweave train test.csv -o model
textweave evaluate model train.csv >/dev/null
textweave predict model train.csv -o predictions.xlsx
textweave report model test.csv -o report.html
python -c "from importlib.util import find_spec; assert not find_spec('torch')"
(textweave train test.csv -o gcn --model textgcn 2>&1 || true) | grep 'pip install ".\[neural\]"'

for extra in ${2:-}; do
    install_package "[$extra]"
    case "$extra" in
    neural) textweave train test.csv -o gcn --model textgcn ;;
    pyg) python -c "import numpy, textweave, torch_geometric.utils as utils
graph = textweave.build_graph(['a b', 'b c', 'd'])
data = graph.to_pyg()
adjacency = utils.to_dense_adj(data.edge_index, edge_attr=data.edge_weight)[0]
assert data.validate() and adjacency.equal(adjacency.T)
assert numpy.array_equal(adjacency[data.is_document, :4], graph.doc_word.toarray())
assert numpy.array_equal(adjacency[:4, :4], graph.word_word.toarray())" ;;
    cluster) python -c "import distributed, textweave
with distributed.Client(n_workers=1, dashboard_address=None) as client:
    textweave.TextClassifier().fit_files('test.csv', cluster=client)" ;;
    serve) python -c "import subprocess, urllib.request
with subprocess.Popen(['textweave', 'serve', 'model', '--port', '0'], stderr=subprocess.PIPE, text=True) as server:
    url = next(line.split()[-1] for line in server.stderr if line.startswith('Serving'))
    try:
        assert b'Classify' in urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read()
    finally:
        server.terminate()" ;;
    esac
done
