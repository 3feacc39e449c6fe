import { tool } from "ai";
import { z } from "zod";
import { db, resend, stripe } from "./services.js";

export const findOrders = tool({
  description: "List a customer's orders",
  inputSchema: z.object({ email: z.string() }),
  execute: ({ email }) => db.prepare("SELECT * FROM orders WHERE email = ?").all(email),
});

export const refundOrder = tool({
  description: "Refund an order in full",
  inputSchema: z.object({ charge: z.string() }),
  execute: ({ charge }) => stripe.refunds.create({ charge }),
});

export const replyToCustomer = tool({
  description: "Mail a customer",
  inputSchema: z.object({ to: z.string(), subject: z.string(), text: z.string() }),
  execute: (mail) => resend.emails.send({ from: "support@example.com", ...mail }),
});
