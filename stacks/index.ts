import { getStack } from "@pulumi/pulumi";
import { Environment } from "holdfast";

new Environment(getStack());
