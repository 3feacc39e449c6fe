import { PrismaClient } from "@prisma/client";
import { Resend } from "resend";
import Stripe from "stripe";

export const db = new PrismaClient();
export const resend = new Resend(process.env.RESEND_API_KEY);
export const stripe = new Stripe(process.env.STRIPE_KEY ?? "");
