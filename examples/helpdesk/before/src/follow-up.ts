import { assist } from "./agent.js";
import { db } from "./services.js";

export async function followUp() {
  const tickets = await db.ticket.findMany({ where: { status: "quiet" } });
  for (const ticket of tickets) {
    const { text } = await assist([{ role: "user", content: `Follow up on this ticket: ${ticket.body}` }]);
    console.log(ticket.id, text);
  }
}
