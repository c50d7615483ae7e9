"""The property of reads: no answer, error, event or feed holds a marker that the token may not read.

| Module | Job |
|---|---|
| `markers` | Unique words that stand for secrets |
| `grants` | Random grants, and what they match |
| `world` | Builds a random registry |
| `model` | What the registry holds, and where each marker is in it |
| `oracle` | Which markers a token may read: the rules, written without the daemon's code |
| `operations` | The route table and MCP's tools, as the running daemon describes them |
| `arguments` | Random requests from an operation's schemas |
| `probe` | Sends one token's requests, and judges the answers |
| `report` | Groups what was found, and counts what was covered |
| `endpoint` | Stands in for a model provider and for a webhook's receiver |
"""
