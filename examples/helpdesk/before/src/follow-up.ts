import { assist } from "./agent.js";
import { db } from "./services.js";

export async function followUp() {
  const tickets = db.prepare("SELECT * FROM tickets WHERE status = 'quiet'").all();
  for (const ticket of tickets) {
    const { text } = await assist([{ role: "user", content: `Follow up on this ticket: ${ticket.body}` }]);
    console.log(ticket.id, text);
  }
}
