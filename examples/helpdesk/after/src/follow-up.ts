import { assist } from "./agent.js";
import { db, resend } from "./services.js";

export async function followUp() {
  const consent = await db.consent.findFirst({ where: { job: "follow-up", expires: { gt: new Date() } } });
  if (!consent) return;

  const tickets = await db.ticket.findMany({ where: { status: "quiet" }, take: consent.maxTickets });
  const done: string[] = [];
  for (const ticket of tickets) {
    const { text } = await assist([{ role: "user", content: `Follow up on this ticket: ${ticket.body}` }], consent.tools);
    done.push(`${text}\nReview: https://helpdesk.example.com/tickets/${ticket.id}`);
  }

  await resend.emails.send({
    from: "support@example.com",
    to: consent.ownerEmail,
    subject: `Followed up on ${done.length} tickets`,
    text: done.join("\n\n"),
  });
}
