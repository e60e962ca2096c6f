import { AzureChatOpenAI, ChatOpenAI, OpenAIEmbeddings } from "@langchain/openai";

const MODEL = "gpt-4o-mini";

const at = (baseURL) => (baseURL ? { configuration: { baseURL } } : {});

const WEATHER = {
  name: "get_weather",
  description: "Get the weather in a city.",
  schema: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
};

export async function chat(prompt, baseURL) {
  return new ChatOpenAI({ model: MODEL, ...at(baseURL) }).invoke(prompt);
}

export async function stream(prompt, baseURL) {
  const chunks = [];
  for await (const chunk of await new ChatOpenAI({ model: MODEL, ...at(baseURL) }).stream(prompt)) chunks.push(chunk);
  return chunks;
}

export async function tools(prompt, baseURL) {
  const { tool } = await import("@langchain/core/tools");

  const getWeather = tool(() => "Sunny.", WEATHER);
  const model = new ChatOpenAI({ model: MODEL, ...at(baseURL) }).bindTools([getWeather]);
  const messages = [{ role: "user", content: prompt }];
  const reply = await model.invoke(messages);
  return model.invoke([...messages, reply, await getWeather.invoke(reply.tool_calls[0])]);
}

export async function structured(prompt, baseURL) {
  const { z } = await import("zod");

  const model = new ChatOpenAI({ model: MODEL, ...at(baseURL) });
  return model.withStructuredOutput(z.object({ answer: z.string() })).invoke(prompt);
}

export async function embeddings(prompt, baseURL) {
  return new OpenAIEmbeddings({ model: "text-embedding-3-small", ...at(baseURL) }).embedQuery(prompt);
}

export async function agent(prompt, baseURL) {
  const { createAgent, tool } = await import("langchain");

  const model = baseURL ? new ChatOpenAI({ model: MODEL, ...at(baseURL) }) : `openai:${MODEL}`;
  const agent = createAgent({ model, tools: [tool(() => "Sunny.", WEATHER)] });
  return agent.invoke({ messages: [{ role: "user", content: prompt }] });
}

export async function azure(prompt, azureOpenAIEndpoint) {
  const deployment = { azureOpenAIApiDeploymentName: MODEL, azureOpenAIApiVersion: "2024-10-21" };
  return new AzureChatOpenAI({ model: MODEL, ...deployment, azureOpenAIEndpoint }).invoke(prompt);
}

export async function anthropic(prompt, anthropicApiUrl) {
  const { ChatAnthropic } = await import("@langchain/anthropic");

  return new ChatAnthropic({ model: "claude-haiku-4-5", anthropicApiUrl }).invoke(prompt);
}
