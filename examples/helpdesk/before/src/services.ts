import { DatabaseSync } from "node:sqlite";
import { Resend } from "resend";
import Stripe from "stripe";

export const db = new DatabaseSync("helpdesk.db");
export const resend = new Resend(process.env.RESEND_API_KEY);
export const stripe = new Stripe(process.env.STRIPE_API_KEY ?? "");

db.exec(`
  CREATE TABLE IF NOT EXISTS orders (charge TEXT PRIMARY KEY, email TEXT);
  CREATE TABLE IF NOT EXISTS tickets (id INTEGER PRIMARY KEY, status TEXT, body TEXT);
`);
