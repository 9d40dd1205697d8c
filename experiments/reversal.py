"""Two concepts, one of which is reversed halfway, with transfer tests."""

import catmodel

# To change it: catmodel new reversal, then name "reversal.toml" here.
session = catmodel.run_session("reversal", data_dir="data")
print(session, *session.warnings, sep="\n")
