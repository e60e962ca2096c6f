import { createOpenAI, openai } from "@ai-sdk/openai";
import { embed, generateText, streamText, tool } from "ai";
import { z } from "zod";

const MODEL = "gpt-4o-mini";

const provider = (baseURL) => (baseURL ? createOpenAI({ baseURL }) : openai);

const weather = tool({
  description: "Get the weather in a city.",
  inputSchema: z.object({ city: z.string() }),
  execute: async () => "Sunny.",
});

export async function chat(prompt, baseURL) {
  return generateText({ model: provider(baseURL)(MODEL), prompt });
}

export async function stream(prompt, baseURL) {
  const parts = [];
  for await (const part of streamText({ model: provider(baseURL)(MODEL), prompt }).fullStream) {
    if (part.type === "error") throw part.error;
    parts.push(part);
  }
  return parts;
}

export async function tools(prompt, baseURL) {
  const { stepCountIs } = await import("ai");

  return generateText({ model: provider(baseURL)(MODEL), prompt, tools: { weather }, stopWhen: stepCountIs(5) });
}

export async function structured(prompt, baseURL) {
  const { Output } = await import("ai");

  const output = Output.object({ schema: z.object({ answer: z.string() }) });
  return generateText({ model: provider(baseURL)(MODEL), prompt, output });
}

export async function embeddings(prompt, baseURL) {
  return embed({ model: provider(baseURL).embedding("text-embedding-3-small"), value: prompt });
}

export async function agent(prompt, baseURL) {
  const { ToolLoopAgent } = await import("ai");

  return new ToolLoopAgent({ model: provider(baseURL)(MODEL), tools: { weather } }).generate({ prompt });
}

export async function azure(prompt, endpoint) {
  const { azure, createAzure } = await import("@ai-sdk/azure");

  // This argument is the whole prefix of a route, not the resource's endpoint.
  const provider = endpoint ? createAzure({ baseURL: `${endpoint}/openai/v1` }) : azure;
  return generateText({ model: provider(MODEL), prompt });
}

export async function anthropic(prompt, origin) {
  const { anthropic, createAnthropic } = await import("@ai-sdk/anthropic");

  // This argument ends in /v1, unlike that of Anthropic's own SDK.
  const provider = origin ? createAnthropic({ baseURL: `${origin}/v1` }) : anthropic;
  return generateText({ model: provider("claude-haiku-4-5"), prompt });
}
