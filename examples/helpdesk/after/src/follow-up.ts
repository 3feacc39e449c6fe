import { assist } from "./agent.js";
import { db, resend } from "./services.js";

export async function followUp() {
  const consent = db.prepare("SELECT * FROM consents WHERE job = 'follow-up' AND expires > unixepoch()").get();
  if (!consent) return;

  const tickets = db.prepare("SELECT * FROM tickets WHERE status = 'quiet' LIMIT ?").all(consent.maxTickets);
  const granted = String(consent.tools).split(",");
  const done: string[] = [];
  for (const ticket of tickets) {
    const { text } = await assist([{ role: "user", content: `Follow up on this ticket: ${ticket.body}` }], granted);
    done.push(`${text}\nReview: https://helpdesk.example.com/tickets/${ticket.id}`);
  }

  await resend.emails.send({
    from: "support@example.com",
    to: String(consent.ownerEmail),
    subject: `Followed up on ${done.length} tickets`,
    text: done.join("\n\n"),
  });
}
