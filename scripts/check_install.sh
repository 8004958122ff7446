#!/usr/bin/env bash
# Install the committed project as a wheel, and from a git URL, and each time run the demo and the Python examples
# outside the checkout.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

git clone --quiet "$project" source
python3 -m venv venv
venv/bin/pip wheel --quiet --no-deps --wheel-dir dist ./source
rm -rf source
for package in dist/*.whl "git+file://$project"; do
    venv/bin/pip install --quiet "$package"
    venv/bin/gliometry demo out
    test -s out/group.html
    venv/bin/python -c "import doctest, gliometry; result = doctest.testmod(gliometry); assert result.attempted and not result.failed"
    venv/bin/pip uninstall --quiet --yes gliometry
    rm -rf out
    echo "the demo ran from $package"
done
