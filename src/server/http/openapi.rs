//! The OpenAPI description, built from the same types and the same table that serve the routes.

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use crate::model::{Object, Problem};

pub struct Description {
    generator: SchemaGenerator,
    paths: Object,
}

/// One method of one path, while it is being described.
pub struct Operation<'a> {
    generator: &'a mut SchemaGenerator,
    path: &'a str,
    fields: &'a mut Value,
}

impl Description {
    pub fn new() -> Self {
        let settings =
            SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
        Self { generator: settings.into_generator(), paths: Object::new() }
    }

    pub fn operation<'a>(&'a mut self, method: &str, path: &'a str, summary: &str) -> Operation<'a> {
        let fields = &mut self.paths.entry(path).or_insert(json!({}))[method.to_lowercase()];
        *fields = json!({"summary": summary, "parameters": [], "responses": {}});
        let mut operation = Operation { generator: &mut self.generator, path, fields };
        super::fresh::describe(&mut operation);
        operation
    }

    pub fn finish(mut self) -> Value {
        json!({
            "openapi": "3.1.0",
            "info": {"title": "promptd", "version": env!("CARGO_PKG_VERSION"), "license": {"name": env!("CARGO_PKG_LICENSE")}},
            "security": [{"token": []}],
            "paths": self.paths,
            "components": {
                "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
                "schemas": self.generator.take_definitions(true),
            },
        })
    }
}

impl Operation<'_> {
    fn parameter(&mut self, parameter: Value) {
        self.fields["parameters"].as_array_mut().expect("it starts as a list").push(parameter);
    }

    pub fn query<T: JsonSchema>(&mut self) {
        let schema = T::json_schema(self.generator).to_value();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let required = schema["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
            self.parameter(json!({"name": name, "in": "query", "required": required, "schema": property}));
        }
    }

    pub fn path_parameter(&mut self) {
        let name = self.path.split(['{', '}']).nth(1);
        self.parameter(json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}));
    }

    pub fn header(&mut self, name: &str, description: &str) {
        self.parameter(json!({"name": name, "in": "header", "description": description, "schema": {"type": "string"}}));
    }

    pub fn body<T: JsonSchema>(&mut self) {
        let schema = self.generator.subschema_for::<T>();
        self.fields["requestBody"] = json!({"required": true, "content": {"application/json": {"schema": schema}}});
    }

    pub fn answer<T: JsonSchema>(&mut self, status: u16, description: &str) {
        self.answer_as::<T>(&status.to_string(), "application/json", description);
    }

    /// A status can be given several media types.
    pub fn answer_as<T: JsonSchema>(&mut self, status: &str, media_type: &str, description: &str) {
        let schema = self.generator.subschema_for::<T>();
        let answer = &mut self.fields["responses"][status];
        answer["description"] = description.into();
        answer["content"][media_type] = json!({"schema": schema});
    }

    pub fn empty_answer(&mut self, status: impl ToString, description: &str) {
        self.fields["responses"][status.to_string()] = json!({"description": description});
    }

    pub fn problems(&mut self) {
        self.answer_as::<Problem>("default", "application/problem+json", "Refused or failed");
    }

    pub fn needs_no_token(&mut self) {
        self.fields["security"] = json!([]);
    }
}
