import OpenAI, { AzureOpenAI } from "openai";

const model = "gpt-4o-mini";

export async function chat(prompt, baseURL) {
  const client = new OpenAI({ baseURL });
  return client.chat.completions.create({ model, messages: [{ role: "user", content: prompt }] });
}

export async function stream(prompt, baseURL) {
  const client = new OpenAI({ baseURL });
  const messages = [{ role: "user", content: prompt }];
  const chunks = [];
  for await (const chunk of await client.chat.completions.create({ model, messages, stream: true })) chunks.push(chunk);
  return chunks;
}

export async function tools(prompt, baseURL) {
  const client = new OpenAI({ baseURL });
  const parameters = { type: "object", properties: { city: { type: "string" } }, required: ["city"] };
  const tools = [{ type: "function", function: { name: "get_weather", parameters } }];
  const messages = [{ role: "user", content: prompt }];
  const reply = (await client.chat.completions.create({ model, messages, tools })).choices[0].message;
  messages.push(reply, { role: "tool", tool_call_id: reply.tool_calls[0].id, content: "Sunny." });
  return client.chat.completions.create({ model, messages, tools });
}

export async function structured(prompt, baseURL) {
  const { zodResponseFormat } = await import("openai/helpers/zod");
  const { z } = await import("zod");

  return new OpenAI({ baseURL }).chat.completions.parse({
    model,
    messages: [{ role: "user", content: prompt }],
    response_format: zodResponseFormat(z.object({ answer: z.string() }), "answer"),
  });
}

export async function embeddings(prompt, baseURL) {
  return new OpenAI({ baseURL }).embeddings.create({ model: "text-embedding-3-small", input: prompt });
}

export async function azure(prompt, endpoint) {
  const client = new AzureOpenAI({ endpoint, apiVersion: "2024-10-21" });
  return client.chat.completions.create({ model, messages: [{ role: "user", content: prompt }] });
}
