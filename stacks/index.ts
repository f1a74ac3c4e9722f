import { getStack } from "@pulumi/pulumi";
import { Environment } from "holdfast";

export const { outputs } = new Environment(getStack());
