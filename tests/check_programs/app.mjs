const base = process.env.OPENAI_API_BASE ?? "https://api.openai.com/v1";
const response = await fetch(`${base}/responses`, {
  method: "POST",
  headers: { Authorization: `Bearer ${process.env.OPENAI_API_KEY}` },
  body: JSON.stringify({ model: "gpt-5", input: "Summarise the quarterly report." }),
});
process.exit(response.ok ? 0 : 1);
