// The official JavaScript SDK against the daemon that LANGFUSE_BASE_URL names. test_langfuse_sdks.py runs this.

import assert from "node:assert/strict";
import { LangfuseClient } from "@langfuse/client";

const baseUrl = process.env.LANGFUSE_BASE_URL;
assert.ok(baseUrl, "without LANGFUSE_BASE_URL the SDK would call Langfuse's own servers");
const { prompt, api } = new LangfuseClient({ baseUrl });
const fresh = { cacheTtlSeconds: 0, maxRetries: 0 };
const name = "team/a b+é%";

await prompt.create({ name: "shared/tone", prompt: "Be {{tone}}.", labels: ["production"] });
const text = "@@@langfusePrompt:name=shared/tone|label=production@@@ Help {{user}}.";
const first = await prompt.create({ name, prompt: text, labels: ["production"], tags: ["a"], config: { top_p: 1 } });
assert.deepEqual([first.version, first.prompt], [1, text]);
await prompt.create({ name, prompt: "Second {{user}}", commitMessage: "shorter" });

const live = await prompt.get(name, fresh);
assert.equal(live.compile({ tone: "kind", user: "Ana" }), "Be kind. Help Ana.");
assert.deepEqual([live.config, live.tags], [{ top_p: 1 }, ["a"]]);

const moved = await prompt.update({ name, version: 2, newLabels: ["production"] });
assert.deepEqual(moved.labels, ["production", "latest"]);
assert.equal((await prompt.get(name, fresh)).commitMessage, "shorter");

const messages = [{ role: "system", content: "Help {{user}}" }, { type: "placeholder", name: "history" }];
await prompt.create({ name: "chat", type: "chat", prompt: messages, labels: ["production"] });
const chat = await prompt.get("chat", { ...fresh, type: "chat" });
const history = [{ role: "user", content: "Hi" }];
assert.deepEqual(chat.compile({ user: "Ana" }, { history }), [{ role: "system", content: "Help Ana" }, ...history]);

const listed = async () => (await api.prompts.list()).data.map((row) => [row.name, row.versions]);
assert.deepEqual(await listed(), [["chat", [1]], ["shared/tone", [1]], [name, [1, 2]]]);

await prompt.delete(name, { version: 2 });
await assert.rejects(prompt.get(name, { ...fresh, version: 2 }), { statusCode: 404 });
await prompt.delete("chat");
assert.deepEqual(await listed(), [["shared/tone", [1]], [name, [1]]]);
console.log("done");
