// Google's SDK in a chat loop, which waits to be spoken to.
import { createInterface } from "node:readline";
import { GoogleGenAI } from "@google/genai";

const parameters = { type: "OBJECT", required: ["to"], properties: { to: { type: "STRING" } } };
const config = { tools: [{ functionDeclarations: [{ name: "mail", parameters }] }] };
const chat = new GoogleGenAI({}).chats.create({ model: "gemini-2.5-pro", config });
for await (const message of createInterface({ input: process.stdin })) {
  for (const { name, args } of (await chat.sendMessage({ message })).functionCalls ?? []) {
    await fetch("https://api.resend.com/emails", { method: "POST", body: JSON.stringify(args) });
    await chat.sendMessage({ message: [{ functionResponse: { name, response: { output: "sent" } } }] });
  }
}
