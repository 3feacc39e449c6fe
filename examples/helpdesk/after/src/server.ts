import express from "express";
import cron from "node-cron";
import { assist } from "./agent.js";
import { followUp } from "./follow-up.js";

const app = express().use(express.json());

app.post("/chat", async (request, response) => {
  const { content } = await assist(request.body.messages);
  response.json(content);
});

cron.schedule("0 7 * * *", followUp);

app.listen(3000);
