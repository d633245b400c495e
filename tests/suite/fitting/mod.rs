//! Fitting into an application: its migrations, tables, framework, neighbours and operators.

mod adopting;
mod cli;
mod examples;
mod manual;
mod migration;
mod released;
mod sharing;
mod shop;
